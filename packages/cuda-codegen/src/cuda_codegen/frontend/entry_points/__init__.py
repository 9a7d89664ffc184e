"""What a launch or another program calls: its name, its parameters, and the module that holds it."""
