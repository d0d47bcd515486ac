"""Run by Blender's Python: import a file, and print its bones at rest and in each frame, Y up."""

import json
import sys

import bpy

path, frames = sys.argv[1], int(sys.argv[2])
bpy.ops.wm.read_factory_settings(use_empty=True)
scene = bpy.context.scene
scene.render.fps = 30
first = int(path.endswith(".bvh"))
(bpy.ops.import_anim.bvh if first else bpy.ops.import_scene.gltf)(filepath=path)
(armature,) = (thing for thing in scene.objects if thing.type == "ARMATURE")


def y_up(point):
    x, y, z = armature.matrix_world @ point
    return x, z, -y


rest, posed = {bone.name: y_up(bone.head_local) for bone in armature.data.bones}, []
for frame in range(frames):
    scene.frame_set(first + frame)
    posed.append({bone.name: y_up(bone.head) for bone in armature.pose.bones})
skinned = [thing.name for thing in scene.objects if any(m.type == "ARMATURE" for m in thing.modifiers)]
bpy.ops.export_scene.gltf(filepath=path + ".again.glb")
bpy.context.view_layer.objects.active = armature
bpy.ops.export_anim.bvh(filepath=path + ".again.bvh", frame_start=first, frame_end=first + frames - 1)
print("RESULT", json.dumps({"rest": rest, "posed": posed, "skinned": skinned}), flush=True)
