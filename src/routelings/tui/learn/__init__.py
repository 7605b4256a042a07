"""Learn mode: lesson, editor, checklist and results."""
