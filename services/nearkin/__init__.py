"""Nearkin: a real-time collaborative-filtering recommender."""
