H.figure(document.getElementById("plot"), "scores", (width) => H.intervals(H.data(), { width, label: "MCC", reference: 0 }));
