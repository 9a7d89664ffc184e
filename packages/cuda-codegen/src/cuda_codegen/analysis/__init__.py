"""What can be proved of the IR. Nothing here changes it."""
