"""The ways to prove that no partition has less inertia. `kmeans.methods` lists them."""
