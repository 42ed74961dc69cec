"""Find a model by its name, and keep the code of users' models apart from all other code."""
