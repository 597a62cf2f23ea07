"""The recommended models, composed of the methods' parts."""
