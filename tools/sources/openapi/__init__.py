"""REST APIs, from their OpenAPI documents."""
