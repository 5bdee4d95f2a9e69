"""What two builds do differently with the same inputs."""
