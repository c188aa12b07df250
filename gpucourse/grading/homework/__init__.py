"""An instructor's own notebook: load it, try it, and make the students' copy."""
