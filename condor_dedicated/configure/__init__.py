"""Plans, renders, installs and applies the configuration fragment."""
