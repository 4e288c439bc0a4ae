"""Where values come from: the labels that travel with them, and whether a result holds outside text."""
