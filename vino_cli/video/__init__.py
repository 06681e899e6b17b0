"""Following objects through a video. It needs the `video` extra."""
