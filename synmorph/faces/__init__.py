"""From a photo to a face: reading, detection, landmarks, alignment, pose, eyes and glasses."""
