ARG PYTHON_IMAGE=python:3.13.7-slim-bookworm

FROM ${PYTHON_IMAGE} AS build
WORKDIR /src
# aws, gcp or azure, for --prometheus.auth
ARG EXTRA
COPY requirements requirements
RUN python -m venv /opt/fitgauge && /opt/fitgauge/bin/pip install --no-cache-dir --no-deps -r "requirements/${EXTRA:-runtime}.txt"
RUN python -m venv /opt/build && /opt/build/bin/pip install --no-cache-dir --no-deps -r requirements/build.txt
COPY pyproject.toml README.md ./
COPY exporter exporter
RUN /opt/build/bin/hatchling build --target wheel && /opt/fitgauge/bin/pip install --no-cache-dir --no-deps dist/*.whl

FROM ${PYTHON_IMAGE}
COPY --from=build /opt/fitgauge /opt/fitgauge
ENV PYTHONDONTWRITEBYTECODE=1
USER 65532:65532
EXPOSE 10093
ENTRYPOINT ["/opt/fitgauge/bin/fitgauge"]
CMD ["serve", "--web.listen-address=:10093"]
