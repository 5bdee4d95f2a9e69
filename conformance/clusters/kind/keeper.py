"""The keeper of a kind cluster, or of the registry."""

from conformance.clusters.claims import claim_folder
from conformance.clusters.kind.docker import claims_folder, remove_claim
from conformance.clusters.lifeline import clean_up_on_signals, greet, outlast_owner


def main() -> None:
    clean_up_on_signals()
    claim, _ = claim_folder(claims_folder(), remove_claim)
    try:
        greet(claim)
        outlast_owner(claim)
    finally:
        remove_claim(claim)


if __name__ == "__main__":
    main()
