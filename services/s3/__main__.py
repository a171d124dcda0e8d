"""Run SeaweedFS on loopback until Ctrl-C, and print the variables that lead streamagg to it."""

import argparse
import signal
import sys
import time

from services.s3 import LocalS3, S3Error


def main() -> None:
    argparse.ArgumentParser(prog="python -m services.s3", description=__doc__).parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    print("Starting SeaweedFS. Ctrl-C stops it, and discards its data.", file=sys.stderr)
    try:
        with LocalS3() as server:
            for name, value in {**server.environment, "STREAMAGG_STORE": server.url}.items():
                print(f"export {name}={value}", flush=True)
            while True:
                time.sleep(1)
                server.check()
    except KeyboardInterrupt:
        pass
    except (S3Error, OSError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
