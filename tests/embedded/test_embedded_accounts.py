"""Which account runs the embedded server, and who else can reach it."""

from pathlib import Path

import pytest

from pgmemory.embedded.accounts import Account, unprivileged_account
from pgmemory.embedded.binaries import installed_bin
from pgmemory.errors import Unavailable
from tests.embedded.support import START, as_root, on_linux, socket_folder, stopping
from tests.support import finish, start_python


def test_a_link_in_place_of_the_socket_folder_is_refused(server, tmp_path):
    sockets = socket_folder(server.start())
    server.stop()
    sockets.symlink_to(tmp_path)
    try:
        with pytest.raises(Unavailable, match="Remove it"):
            server.start()
    finally:
        sockets.unlink()


@as_root
def test_another_accounts_socket_folder_is_refused(server):
    sockets = socket_folder(server.start())
    server.stop()
    sockets.mkdir()
    unprivileged_account().take(sockets)
    try:
        with pytest.raises(Unavailable, match="Remove it"):
            server.start()
    finally:
        sockets.rmdir()


@as_root
@pytest.mark.parametrize("uid", [65534, 12345])
def test_another_account_cannot_connect(server, uid):
    result = Account(uid, uid).run(server.program("psql"), "-Xc", "select 1", server.start())
    assert "Permission denied" in result.stdout


@as_root
@on_linux
def test_root_runs_it_without_privileges_and_opens_no_parent(server, tmp_path_factory):
    lines = Path(f"/proc/{server.status().pid}/status").read_text().splitlines()
    process = {name: value.split() for name, _, value in (line.partition(":") for line in lines)}
    assert "0" not in process["Uid"] + process["Gid"] + process["Groups"]
    assert int(process["CapEff"][0], 16) == 0
    assert tmp_path_factory.getbasetemp().stat().st_mode & 0o777 == 0o700


@as_root
def test_an_ordinary_user_runs_it_and_root_joins_in(open_folder):
    user = unprivileged_account()
    user.take(open_folder)
    # The interpreter may be below /root, so the client loads its modules before it changes user.
    become = "import fcntl, os, pwd, pgmemory.embedded; os.setgroups([])\n"
    become += f"os.setgid({user.gid}); os.setuid({user.uid})\n"
    environment = {"PGMEMORY_PG_BIN": str(installed_bin()), "HOME": str(open_folder)}
    with stopping(open_folder / "store") as server:
        url = finish(start_python(become + START, server.folder, env=environment)).strip()
        assert server.start() == url
        server.stop()
        assert server.start() == url
        assert user.run(server.program("psql"), "-XAtc", "select 1", url).stdout == "1\n"
        assert {path.lstat().st_uid for path in open_folder.rglob("*")} == {user.uid}
