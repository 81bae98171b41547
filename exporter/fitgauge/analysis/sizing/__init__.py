"""What each container should request: its needs, and the rules that make them safe to apply."""
