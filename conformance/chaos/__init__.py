"""The Chaos Toolkit extension: `actions`, `probes` and a `control`."""
