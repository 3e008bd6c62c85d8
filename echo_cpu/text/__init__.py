"""From what a user wrote to the chunks that the model speaks. Nothing here imports torch."""
