"""The five nodes. Each does its work and notes the outcome; graphs/routing.py decides what follows. Internal."""
