"""From what a reporter attaches to a plan for a look-alike cluster."""
