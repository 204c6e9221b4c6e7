"""All that a node is to have, apart from the folders that are copied to it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ...errors import SkyError
from ..environment import Environment
from ..history import bucket_of_controller
from ..nodes import Node
from ..request import Request
from . import checks, copies

if TYPE_CHECKING:
    from .buckets import Bucket


class Wishes:
    def __init__(
        self, env: Environment, request: Request, workdir_only: bool, replaces: bool, head: Node, spare_patches: bool
    ) -> None:
        self.env, self.request, self.cluster = env, request, head.cluster
        self.task = task = request.task
        self.workdir_only = workdir_only
        self.replaces = replaces
        self.spare_patches = spare_patches
        self.commit = head.cluster.sources.commit
        self.destinations = checks.destinations(task)
        self.web_files = [mount for mount in task.file_mounts if copies.is_web(mount)]
        self.container = {} if workdir_only else self._container(head)
        self.buckets: list[Bucket] = []
        if task.buckets and not workdir_only:
            from . import buckets

            self.buckets = buckets.of_task(request, task)
        self.has_named_buckets = any(bucket.is_named for bucket in self.buckets)

    @property
    def taken(self) -> list[str]:
        """The destinations that no copied folder may write into."""
        mounted = [mount.destination for mount in self.task.buckets if mount.mode != "COPY"]
        return [self.destinations[written] for written in (*mounted, *(mount.destination for mount in self.web_files))]

    def of(self, node: Node) -> dict[str, Any]:
        """An `agent.files.Wishes`."""
        request = self.request
        is_shared = node.provider.about.capabilities.shared_nodes
        engines = ["apptainer", "enroot"] if is_shared else ["podman", "docker"]
        programs = [["git"]] * bool(self.commit) + [engines] * bool(self.container)
        programs += [["rsync"]] * (is_shared and bool(self.task.workdir or self.task.file_mounts))
        head_uses_a_bucket = node.is_head and (request.get("log_bucket") or bucket_of_controller(request))
        programs += [["rclone"]] * bool(self.buckets or head_uses_a_bucket)
        web_files = [
            {
                "destination": self.destinations[mount.destination],
                "url": mount.source,
                "where": copies.locate(self.task, mount.destination),
                "proxy": request.get("proxy"),
            }
            for mount in ([] if self.workdir_only else self.web_files)
        ]
        return {
            "check_mode": self.env.check_mode,
            "destinations": None if self.workdir_only else list(self.destinations.values()),
            "replaces": self.replaces,
            "spare_patches": self.spare_patches,
            "programs": programs,
            "commit": self.commit and vars(self.commit),
            "web_files": web_files,
            "container": self.container,
            **self._buckets_of(node),
        }

    def fill_buckets(self) -> bool:
        """Create those that are given by name, and upload their sources. Without rclone here, the nodes create them."""
        if self.buckets:
            self._note_use_of_unnamed()
        if not self.has_named_buckets:
            return False
        from ...node import rclone

        changed = False
        for bucket in self.buckets if rclone.is_installed(self.request.environ) else ():
            try:
                changed |= bucket.is_named and self._fill(bucket)
            except SkyError as error:
                if bucket.sources or _is_temporary(bucket):  # else the nodes try, and say what is wrong
                    raise SkyError(f"{bucket.where}: {error}") from None
        return changed

    def _note_use_of_unnamed(self) -> None:
        """A bucket that this machine made may be given by its URL later."""
        from ...node.rclone import Rclone
        from . import bucket_marks

        env, environ = self.env, self.request.environ
        for bucket in (bucket for bucket in self.buckets if not (bucket.is_named or env.check_mode)):
            if bucket_marks.is_remembered(env.home, bucket_marks.address_of(bucket.access, environ)):
                bucket_marks.note_use(Rclone(bucket.access, environ), env.key, self.cluster.place.provider)

    def _fill(self, bucket: Bucket) -> bool:
        from ...node.rclone import Rclone
        from . import bucket_marks, buckets, temporary_buckets

        env, request, provider = self.env, self.request, self.cluster.place.provider
        client = Rclone(bucket.access, request.environ)
        if _is_temporary(bucket) and not env.check_mode:
            temporary_buckets.remember(env, [temporary_buckets.entry_for(request, bucket)])
        created = buckets.create(client, env.check_mode)
        if created and env.check_mode:
            return True
        if created:
            if _is_temporary(bucket):
                temporary_buckets.mark(env, client)
            else:
                bucket_marks.remember(env.home, bucket_marks.address_of(bucket.access, request.environ))
                bucket_marks.mark_new(client, request.owner, env.key, provider)
            env.say(f"Created the bucket {bucket.location.url}")
        elif _is_temporary(bucket) and not temporary_buckets.is_ours(env, client):
            env.warn(f"{bucket.where}: this cluster did not create {bucket.location.url}, so down will not delete it.")
        if not (created or env.check_mode):
            bucket_marks.note_use(client, env.key, provider)
        return buckets.fill(client, bucket, [str(env.home)], env.check_mode) or created

    def _buckets_of(self, node: Node) -> dict[str, list[dict[str, Any]]]:
        if not self.buckets:
            return {"buckets": [], "temporary_buckets": []}
        from . import buckets, temporary_buckets

        environ, is_local = self.request.environ, node.channel.is_local
        for_root = {"for_root": bool(self.container) or not node.own_machine}
        wishes = [buckets.as_wish(self.task, bucket, environ, is_local) | for_root for bucket in self.buckets]
        return {
            "buckets": sorted(wishes, key=lambda wish: wish["destination"].count("/")),
            "temporary_buckets": [
                temporary_buckets.entry_for(self.request, one) for one in self.buckets if _is_temporary(one)
            ],
        }

    def _container(self, head: Node) -> dict[str, Any]:
        choice, record = self.cluster.choice, head.machine.record
        image = (choice.resources if choice else self.task.resources[0]).docker_image
        if not image or head.provider.about.capabilities.node_is_container:
            return {}
        accelerator = record.accelerator if record else choice.offer.accelerator if choice else None
        return checks.container_request(self.task, image, gpus=bool(accelerator and not accelerator.is_tpu))


def _is_temporary(bucket: Bucket) -> bool:
    return bucket.mount is not None and not bucket.mount.persistent
