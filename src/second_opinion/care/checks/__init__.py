"""Our controls, claims and additions to the care study."""
