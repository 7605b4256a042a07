"""Components that all modes share: base screen, dialogs, widgets and access to the workers."""
