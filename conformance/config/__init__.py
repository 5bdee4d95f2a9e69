"""The options, from flags, the configuration file and pytest alike."""
