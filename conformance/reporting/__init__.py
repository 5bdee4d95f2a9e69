"""Reports. They are made from saved results and timelines alone, so a dead worker cannot take them with it."""
