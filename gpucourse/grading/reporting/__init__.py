"""Write the marks: sheets, feedback pages, the gradebook and the summary."""
