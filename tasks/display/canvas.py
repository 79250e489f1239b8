"""The painted screen on the graphics card, where a new frame costs only its changed parts."""

from collections.abc import Iterable

from PIL import Image
from pyglet import gl

from manyarms.tasks.display.painter import Area

_PIXELS = (gl.GL_BGRA, gl.GL_UNSIGNED_BYTE)


class Canvas:
    def __init__(self, size: tuple[int, int]) -> None:
        self.size, self.texture, self.buffer = size, gl.GLuint(), gl.GLuint()
        gl.glGenTextures(1, self.texture)
        gl.glBindTexture(gl.GL_TEXTURE_2D, self.texture)
        gl.glTexImage2D(gl.GL_TEXTURE_2D, 0, gl.GL_RGBA, *size, 0, *_PIXELS, None)
        gl.glGenFramebuffers(1, self.buffer)
        gl.glBindFramebuffer(gl.GL_READ_FRAMEBUFFER, self.buffer)
        attachment = (gl.GL_READ_FRAMEBUFFER, gl.GL_COLOR_ATTACHMENT0, gl.GL_TEXTURE_2D)
        gl.glFramebufferTexture2D(*attachment, self.texture, 0)

    def draw(self, patches: Iterable[tuple[Area, Image.Image]]) -> None:
        gl.glBindTexture(gl.GL_TEXTURE_2D, self.texture)
        for (left, top, _, _), patch in patches:
            pixels = patch.tobytes("raw", "BGRA")
            gl.glTexSubImage2D(gl.GL_TEXTURE_2D, 0, left, top, *patch.size, *_PIXELS, pixels)
        gl.glBindTexture(gl.GL_TEXTURE_2D, 0)
        # With no graphics card a textured quad takes a whole frame. An unsized BGRA texture with
        # its rows top down matches the window's own layout, which makes this a plain copy.
        width, height = self.size
        top_down = (0, 0, width, height, 0, height, width, 0)
        gl.glDisable(gl.GL_SCISSOR_TEST)
        gl.glBindFramebuffer(gl.GL_READ_FRAMEBUFFER, self.buffer)
        gl.glBlitFramebuffer(*top_down, gl.GL_COLOR_BUFFER_BIT, gl.GL_NEAREST)
        gl.glBindFramebuffer(gl.GL_READ_FRAMEBUFFER, 0)
