"""Opens ProtoLab from a checkout: python main.py"""

from protolab.__main__ import main

if __name__ == "__main__":
    main()
