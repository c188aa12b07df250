"""The lessons as a learner has them: their copies, their slides, and how far they have come."""
