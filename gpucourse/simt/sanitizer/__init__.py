"""Find hazards, as NVIDIA's Compute Sanitizer does: races, and reads of what nobody wrote."""
