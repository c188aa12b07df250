"""Text for people: translations, sentences that carry a code, forgiving names, and saving a file whole."""
