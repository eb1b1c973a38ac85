"""Our controls, claims and additions to the CRT study."""
