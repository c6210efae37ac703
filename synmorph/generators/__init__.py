"""Face generators, the directions in their latent space, and projection into it."""
