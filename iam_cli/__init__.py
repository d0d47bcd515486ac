"""3D human motion, and the body that performs it, from words."""
