"""Face generators, and the directions in their latent space."""
