"""What the methods are compared with. `cloudvigil.create` builds each by name."""
