"""Run Apache Kafka on loopback until Ctrl-C, and print its bootstrap address once it is ready."""

import argparse
import signal
import sys
import time
from pathlib import Path

from services.kafka import BrokerError, LocalKafka


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m services.kafka", description=__doc__)
    parser.add_argument("--nodes", type=int, choices=(1, 3), default=1)
    parser.add_argument("--port", type=int, default=9092, help="the first node's; 0 picks any")
    parser.add_argument("--data-dir", type=Path, help="keep the data here (default: discard it)")
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    print("Starting Kafka. Ctrl-C stops it.", file=sys.stderr)
    try:
        with LocalKafka(options.nodes, options.port, options.data_dir) as cluster:
            print(cluster.bootstrap, flush=True)
            while True:
                time.sleep(1)
                for node in cluster.nodes:
                    node.check()
    except KeyboardInterrupt:
        pass
    except (BrokerError, OSError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
