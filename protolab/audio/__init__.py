"""Sound in and out: decoding, windowing, cutting, devices. No torch."""
