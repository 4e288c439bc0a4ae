"""What differs from one provider to the next."""
