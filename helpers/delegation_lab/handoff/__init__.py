"""Taking a build elsewhere: to the FVP, to Model Explorer, or off a hosted server."""
