from benchmarks.topic import Topic

TOPIC = Topic([], lambda scope, archive: None)
