"""The Play screen: route tickets interactively and inspect the results."""
