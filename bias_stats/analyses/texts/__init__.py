"""How does what a model writes differ between groups?"""
