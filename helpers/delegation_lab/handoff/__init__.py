"""Taking a build elsewhere: to the firmware, to the FVP, to Model Explorer, or off a hosted server."""
