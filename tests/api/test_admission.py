from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from nextbest.store.location import open_database
from nextbest.studies.scope import writing
from tests.support.api import StudyApi, connect, expect
from tests.support.processes import wait_until

MORE_THAN_THE_THREADS = 50


def test_writers_that_wait_for_a_lock_leave_threads_for_readers(server, name):
    sent = []

    def note_sent(event, _details):
        if event == "http11.send_request_body.complete":
            sent.append(event)

    with connect(server.url) as http, ThreadPoolExecutor(MORE_THAN_THE_THREADS) as pool:
        study = StudyApi.create(http, name)
        with closing(open_database(server.database)) as database, writing(database, name):
            writes = [
                pool.submit(http.patch, study.path, json={}, extensions={"trace": note_sent})
                for _ in range(MORE_THAN_THE_THREADS)
            ]
            wait_until(lambda: len(sent) == len(writes))
            for _ in range(5):
                expect(study.get())
            assert not any(write.done() for write in writes)
        assert {write.result().status_code for write in writes} == {200}
