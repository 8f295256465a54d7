import gzip
import pathlib

import ddt
import fixtures
import testtools
from heatclient.common import utils

from heat_plugins.core import files


@ddt.ddt
class FilesOfATemplate(testtools.TestCase):
    @ddt.data(
        b"",
        "Zürich\n".encode(),
        "Zürich\n".encode("cp1252") * 40,
        "Zürich\r\n".encode("utf-16"),
        gzip.compress(b"#!/bin/sh\n", mtime=0),
        # Text that is valid base64 by chance, or of text.
        b"hostname",
        b"node\nrack\n",
        b"IyEvYmluL3No\n",
    )
    def test_a_file_comes_back_from_what_heats_client_sends(self, content):
        path = pathlib.Path(self.useFixture(fixtures.TempDir()).path, "file")
        path.write_bytes(content)
        sent = utils.read_url_content(path.as_uri()).decode()
        self.assertEqual(sent, files.as_sent(content))
        self.assertEqual(content, files.original(sent))
