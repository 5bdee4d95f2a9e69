"""Stand-ins for the images that need a real GPU. They know nothing of scenarios."""
