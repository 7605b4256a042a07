"""The Lab screen: eval, bench, new and log."""
