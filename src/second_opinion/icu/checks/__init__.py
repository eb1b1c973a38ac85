"""Our controls, claims and additions to the ICU study."""
