# docker build --target cpu .     for the API and CPU workers (the default)
# docker build --target cuda .    for GPU workers; torch's wheel brings CUDA, the host its driver

FROM python:3.11-slim AS builder
ENV PIP_NO_CACHE_DIR=1 PIP_CONSTRAINT=/source/constraints.txt PATH=/opt/nextbest/bin:$PATH
RUN python -m venv /opt/nextbest
WORKDIR /source
COPY constraints.txt ./

# Torch comes before the source, so that a change to the source does not download it again.
FROM builder AS build-cpu
RUN pip install --index-url https://download.pytorch.org/whl/cpu torch
COPY . .
RUN pip install .

FROM builder AS build-cuda
RUN pip install torch
COPY . .
RUN pip install .

FROM python:3.11-slim AS runtime
RUN useradd --uid 10001 --create-home nextbest
ENV PATH=/opt/nextbest/bin:$PATH
USER 10001
WORKDIR /home/nextbest
EXPOSE 8000
ENTRYPOINT ["nextbest"]
CMD ["--help"]

FROM runtime AS cuda
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility
COPY --from=build-cuda /opt/nextbest /opt/nextbest

FROM runtime AS cpu
COPY --from=build-cpu /opt/nextbest /opt/nextbest
