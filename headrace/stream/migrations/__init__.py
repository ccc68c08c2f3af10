"""Reading what earlier releases stored. Nothing outside this package knows an old format."""
