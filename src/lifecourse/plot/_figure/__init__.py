"""Layout, style, text, fonts and encoding that all plots share."""
