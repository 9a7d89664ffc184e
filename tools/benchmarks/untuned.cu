// Twins of untuned.py, as a CUDA C++ programmer would first write them.
#define GX (int)(blockIdx.x * blockDim.x + threadIdx.x)
#define GY (int)(blockIdx.y * blockDim.y + threadIdx.y)
#define GZ (int)(blockIdx.z * blockDim.z + threadIdx.z)
#define STRIDE (int)(gridDim.x * blockDim.x)
#define KERNEL extern "C" __global__ void

KERNEL median_filter(float* out, const float* image, int h, int w) {
  int x = GX, y = GY;
  if (y < h && x < w) {
    float window[9];
    int count = 0;
    for (int dy = -1; dy < 2; dy++)
      for (int dx = -1; dx < 2; dx++) window[count++] = image[(y + dy + h) % h * w + (x + dx + w) % w];
    for (int a = 0; a < 5; a++)
      for (int b = a + 1; b < 9; b++) {
        float low = fminf(window[a], window[b]);
        window[b] = fmaxf(window[a], window[b]), window[a] = low;
      }
    out[y * w + x] = window[4];
  }
}

KERNEL pixel_shuffle(float* out, const float* x, int factor, int batches, int channels, int h, int w) {
  for (int n = GX; n < batches * channels * h * w; n += STRIDE) {
    int col = n % w, row = n / w % h, c = n / w / h % channels, b = n / w / h / channels;
    int plane = (c * factor + row % factor) * factor + col % factor;
    out[n] = x[((b * channels * factor * factor + plane) * (h / factor) + row / factor) * (w / factor) + col / factor];
  }
}

KERNEL image_to_columns(float* out, const float* image, int size, int pad, int channels, int h, int w) {
  int n = GX;
  if (n < channels * h * w) {
    int col = n % w, row = n / w % h, c = n / (w * h);
    for (int a = 0; a < size; a++)
      for (int b = 0; b < size; b++) {
        int r = row + a - pad, s = col + b - pad;
        bool inside = r >= 0 && r < h && s >= 0 && s < w;
        out[((c * size + a) * size + b) * h * w + row * w + col] = inside ? image[(c * h + r) * w + s] : 0;
      }
  }
}

__device__ float hit(const float* s, float dx, float dy, float dz) {
  float along = s[0] * dx + s[1] * dy + s[2] * dz;
  float gap = s[3] * s[3] - (s[0] * s[0] + s[1] * s[1] + s[2] * s[2] - along * along);
  return gap > 0 ? along - sqrtf(gap) : 100;
}

KERNEL ray_depth(float* out, const float* spheres, int h, int w, int count) {
  int x = GX, y = GY;
  if (y < h && x < w) {
    float dx = (float)x / w, dy = (float)y / h, dz = 1 / sqrtf(dx * dx + dy * dy + 1), nearest = 100;
    for (int s = 0; s < count; s++) nearest = fminf(nearest, hit(spheres + 4 * s, dx * dz, dy * dz, dz));
    out[y * w + x] = nearest;
  }
}

KERNEL element_gradients(float* out, const int* corners, const float* values, const float* slopes, int n,
                         int fields, int axes, int count) {
  int e = GX;
  if (e < n)
    for (int field = 0; field < fields; field++)
      for (int axis = 0; axis < axes; axis++) {
        int at = (e * fields + field) * axes + axis;
        out[at] = 0;
        for (int corner = 0; corner < count; corner++)
          out[at] += values[corners[e * count + corner] * fields + field] * slopes[corner * axes + axis];
      }
}

KERNEL spin_energy(int* out, const int* spins, int nz, int ny, int nx) {
  int x = GX, y = GY, z = GZ;
  auto at = [=](int z, int y, int x) { return spins[(z * ny + y) * nx + x]; };
  if (z < nz && y < ny && x < nx) {
    int around = at(z, y, x ? x - 1 : nx - 1) + at(z, y, (x + 1) % nx) + at(z, y ? y - 1 : ny - 1, x) +
                 at(z, (y + 1) % ny, x) + at(z ? z - 1 : nz - 1, y, x) + at((z + 1) % nz, y, x);
    out[(z * ny + y) * nx + x] = -at(z, y, x) * around;
  }
}

KERNEL chebyshev(float* out, const float* x, const float* pieces, int n, int count, int terms) {
  int i = GX;
  if (i < n) {
    float scaled = x[i] * count;
    int piece = min((int)scaled, count - 1);
    float t = 2 * (scaled - piece) - 1, b1 = 0, b2 = 0;
    for (int k = terms - 1; k > 0; k--) {
      float next = pieces[piece * terms + k] + 2 * t * b1 - b2;
      b2 = b1, b1 = next;
    }
    out[i] = pieces[piece * terms] + t * b1 - b2;
  }
}

KERNEL tridiagonal(float* out, const float* diagonal, const float* right, int n, int systems) {
  int system = GX;
  if (system < systems) {
    float upper[32];
    upper[0] = 1 / diagonal[system];
    out[system] = right[system] * upper[0];
    for (int i = 1; i < n; i++) {
      int at = i * systems + system;
      upper[i] = 1 / (diagonal[at] - upper[i - 1]);
      out[at] = (right[at] - out[at - systems]) * upper[i];
    }
    for (int i = n - 2; i >= 0; i--) out[i * systems + system] -= upper[i] * out[(i + 1) * systems + system];
  }
}

KERNEL back_project(float* out, const float* sinogram, const float* directions, int h, int w, int angles,
                    int cells) {
  int x = GX, y = GY;
  if (y < h && x < w) {
    float total = 0;
    for (int a = 0; a < angles; a++) {
      float place = (x - w / 2) * directions[2 * a] + (y - h / 2) * directions[2 * a + 1] + cells / 2;
      int cell = floorf(place);
      if (0 <= cell && cell < cells - 1) {
        float part = place - cell;
        total += (1 - part) * sinogram[a * cells + cell] + part * sinogram[a * cells + cell + 1];
      }
    }
    out[y * w + x] = total;
  }
}

KERNEL rotary_embedding(float* out, const float* x, const float* cosines, const float* sines, int batches,
                        int tokens, int heads, int width) {
  int n = GX, half = width / 2;
  if (n < batches * tokens * heads * half) {
    int d = n % half, head = n / half % heads, token = n / (half * heads) % tokens, b = n / (half * heads * tokens);
    int at = ((b * tokens + token) * heads + head) * width + d, turn = token * half + d;
    float first = x[at], second = x[at + half];
    out[at] = first * cosines[turn] - second * sines[turn];
    out[at + half] = first * sines[turn] + second * cosines[turn];
  }
}

KERNEL seismic_wave(float* out, const float* now, const float* before, const float* weights, int h, int w,
                    int count) {
  int x = GX, y = GY, reach = count - 1, at = y * w + x;
  if (reach <= y && y < h - reach && reach <= x && x < w - reach) {
    float total = 2 * weights[0] * now[at];
    for (int k = 1; k <= reach; k++)
      total += weights[k] * (now[at - k] + now[at + k] + now[at - k * w] + now[at + k * w]);
    out[at] = 2 * now[at] - before[at] + total;
  }
}

KERNEL gaussian_mixture(float* out, const float* points, const float* means, const float* precisions, int n,
                        int count, int d) {
  int i = GX;
  if (i < n) {
    float density = 0;
    for (int k = 0; k < count; k++) {
      float distance = 0;
      for (int a = 0; a < d; a++)
        for (int b = 0; b <= a; b++)
          distance += (points[i * d + a] - means[k * d + a]) * precisions[(k * d + a) * d + b] *
                      (points[i * d + b] - means[k * d + b]);
      density += expf(-distance);
    }
    out[i] = density;
  }
}

__device__ float area(float left, float top, float right, float bottom) {
  return fmaxf(right - left, 0) * fmaxf(bottom - top, 0);
}

KERNEL box_overlap(float* out, const float* first, const float* second, int rows, int columns) {
  int n = GX;
  if (n < rows * columns) {
    const float *a = first + n / columns * 4, *b = second + n % columns * 4;
    float shared = area(fmaxf(a[0], b[0]), fmaxf(a[1], b[1]), fminf(a[2], b[2]), fminf(a[3], b[3]));
    out[n] = shared / (area(a[0], a[1], a[2], a[3]) + area(b[0], b[1], b[2], b[3]) - shared);
  }
}

KERNEL count_motifs(int* out, const unsigned char* reads, const unsigned char* motifs, int n, int length,
                    int count, int size) {
  int r = GX;
  if (r < n) {
    int found = 0;
    for (int m = 0; m < count; m++)
      for (int start = 0; start <= length - size; start++) {
        int k = 0;
        while (k < size && reads[r * length + start + k] == motifs[m * size + k]) k++;
        found += k == size;
      }
    out[r] = found;
  }
}
