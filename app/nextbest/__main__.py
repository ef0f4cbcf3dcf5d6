from nextbest_client import __main__ as client


def main() -> None:
    client.main("nextbest.cli.main", "nextbest")


if __name__ == "__main__":
    main()
