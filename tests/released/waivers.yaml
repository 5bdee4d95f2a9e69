format: 1                    # optional
waivers:
  - scenario: secret-retry   # an id or a glob; it covers all cases and parts below it
    reason: Fixed upstream, not yet released
    expires: 2027-06-30      # its last day, in UTC
